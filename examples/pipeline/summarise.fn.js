const round = (number) => Math.round(number * 10) / 10;

const stations = {};
for (const [station, readings] of Map.groupBy(<clean.result.readings>, (reading) => reading.station)) {
  const degrees = readings.map((reading) => reading.celsius);
  const mean = degrees.reduce((sum, each) => sum + each) / degrees.length;
  stations[station] = { low: round(Math.min(...degrees)), mean: round(mean), high: round(Math.max(...degrees)) };
}

return { stations, rejected: <clean.result.rejected.length> };
