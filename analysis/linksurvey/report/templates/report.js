"use strict";
const search = document.getElementById("search");
const rows = Array.from(document.querySelectorAll("#node-table tbody tr"), (row) => ({
  row,
  text: [...Array.from(row.cells, (cell) => cell.textContent), row.dataset.keys].join(" ").toLowerCase(),
}));
const statuses = ["pass", "warn", "incomplete", "fail"];

// Every word must match. A status matches only as a status, so "fail" does not find an earlier failure.
function filterRows() {
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { row, text } of rows) {
    const matches = words.every((word) => (statuses.includes(word) ? row.dataset.status === word : text.includes(word)));
    row.classList.toggle("filtered", !matches);
    shown += matches;
  }
  const note = shown < rows.length ? "; a printout lists them all" : "";
  document.getElementById("matches").textContent = `${shown} of ${rows.length} shown${note}`;
}

function printAlone(article) {
  const marked = [document.body, article];
  for (const element of marked) element.classList.add("alone");
  addEventListener("afterprint", () => marked.forEach((element) => element.classList.remove("alone")), { once: true });
  print();
}

search.parentElement.hidden = false;
search.addEventListener("input", filterRows);
filterRows();

// A link into the table either sets the search, or clears it so that its row is there to be seen.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && (link.dataset.show || /^#n\d/.test(link.getAttribute("href")))) {
    search.value = link.dataset.show || "";
    filterRows();
  }
});

for (const article of document.querySelectorAll("#vendor article")) {
  const button = document.createElement("button");
  button.textContent = "Print this node";
  button.addEventListener("click", () => printAlone(article));
  article.prepend(button);
}
