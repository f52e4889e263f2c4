// Scores a bike-share member out of 100: half for riding, a fifth for staying, and the rest for returning on time.
const { rides, memberMonths } = <history>;

const kilometres = rides.reduce((sum, ride) => sum + ride.km, 0);
const punctual = rides.filter((ride) => !ride.late).length;
const points = {
  distance: Math.min(Math.floor(kilometres / 2), 50),
  tenure: Math.min(memberMonths, 20),
  punctuality: rides.length > 0 ? Math.round((30 * punctual) / rides.length) : 0,
};
console.log("Points:", points);

return points.distance + points.tenure + points.punctuality;
