// The price on the screen must be the price of the fields on the screen. Each answer replaces
// #estimate, and with it whatever is marked here.
document.addEventListener("input", ({ target }) => {
  if (target.form?.id === "request") document.getElementById("estimate").classList.add("stale");
});

for (const failure of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(failure, () => {
    document.getElementById("no-answer").hidden = false;
  });
}
