/** Tells the test's server what the library itself holds, whenever that changes. */
export function report(state) {
  let last;
  setInterval(() => {
    const now = JSON.stringify(state());
    if (now !== last) navigator.sendBeacon("/state", (last = now));
  }, 50);
}

export const root = document.getElementById("root");
export const lines = Array.from({ length: 400 }, (_, n) => `value_${n} = ${n}\n`).join("");
