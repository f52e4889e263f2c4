const response = await fetch(`${params.service}/bookings`, {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(<validate.result.booking>),
});
if (!response.ok) throw new Error(`The booking service answered ${response.status}.`);

return response.json();
