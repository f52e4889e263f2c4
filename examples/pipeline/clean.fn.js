// Turns a weather service's answer into uniform readings, and sets aside those that cannot be true.
const toCelsius = { C: (degrees) => degrees, F: (degrees) => ((degrees - 32) * 5) / 9 };

const readings = [];
const rejected = [];
for (const { station, temperature, unit } of <download.result.observations>) {
  const celsius = toCelsius[unit]?.(Number.parseFloat(temperature));
  if (celsius >= -90 && celsius <= 60) {
    readings.push({ station: station.trim().toLowerCase(), celsius });
  } else {
    console.warn(`${station}: ${temperature} ${unit} is not a temperature on Earth`);
    rejected.push(station);
  }
}

return { readings, rejected };
