// Every page works without this file. It adds keys, "tick all", a loading notice, and live progress.
const loading = document.getElementById("loading");
let slow;

function showLoading() {
  slow = setTimeout(() => (loading.hidden = false), 300);
}
addEventListener("submit", showLoading);
addEventListener("beforeunload", showLoading);
addEventListener("pageshow", () => {
  clearTimeout(slow);
  loading.hidden = true;
  document.querySelector(":target")?.focus();
});

// The second half of a double click may arrive on the next page, over the button of another row.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());

const tickAll = document.getElementById("tick-all");
if (tickAll) {
  tickAll.hidden = false;
  tickAll.addEventListener("change", () => {
    for (const box of document.querySelectorAll("[data-key=x]")) box.checked = tickAll.checked;
  });
}

addEventListener("keydown", (event) => {
  const row = event.target.closest("[id^=row-]");
  if (event.key === "Escape") return row?.focus();
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll("[id^=row-]")];
  const step = { j: 1, k: -1 }[event.key];
  // A key that is held down must not decide one row after another, unseen.
  const control = /^[aerx]$/.test(event.key) && !event.repeat && row?.querySelector(`[data-key=${event.key}]`);
  if (step) rows[row ? rows.indexOf(row) + step : 0]?.focus();
  else if (!control) return;
  else if (event.key === "e") control.focus(), control.select();
  else control.click();
  event.preventDefault();
});

const progress = document.getElementById("progress");
const isRunning = () => progress?.querySelector("[data-running=yes]");
let shown;

async function follow() {
  try {
    const answer = await fetch("/progress");
    if (!answer.ok) throw new Error(answer.statusText);
    const part = await answer.text();
    if (part !== shown) progress.innerHTML = shown = part;
    if (!isRunning()) return location.reload();
  } catch {
    shown = undefined;
    progress.querySelector("p").textContent = "The app does not answer, so this may be out of date. Trying again.";
  }
  setTimeout(follow, 1500);
}
if (isRunning()) setTimeout(follow, 1500);
