/* exported knowsZone */

/** @param {string} timeZone */
function knowsZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}
