// Whatever the form holds arrives as a value. It cannot become code, whatever quotes it has.
const form = <form>;
const tidy = (value) =>
  String(value ?? "")
    .normalize()
    .replace(/[\p{Cc}\s]+/gu, " ")
    .trim();

// Only these fields go on, so a form cannot slip in one of its own.
const booking = { name: tidy(form.name), email: tidy(form.email).toLowerCase(), seats: Number(tidy(form.seats)) };

const problems = {};
if (booking.name.length < 1 || booking.name.length > 80) problems.name = "must have 1 to 80 characters";
if (!/^[^@ ]+@[^@ .]+(\.[^@ .]+)+$/.test(booking.email)) problems.email = "is not an address";
if (!Number.isInteger(booking.seats) || booking.seats < 1 || booking.seats > 8) problems.seats = "must be 1 to 8";

return Object.keys(problems).length > 0 ? { problems } : { booking };
