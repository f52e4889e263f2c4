const response = await fetch(`${params.service}/observations`, {
  headers: { Authorization: "Bearer " + {{WEATHER_TOKEN}} },
});
if (!response.ok) throw new Error(`The weather service answered ${response.status}.`);

return response.json();
