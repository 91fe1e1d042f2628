"use strict";

// Marks the stretch in which two values differ, without touching the text.
function markDifference(left, right, highlight) {
  const a = left.data, b = right.data, shorter = Math.min(a.length, b.length);
  let start = 0, end = 0;
  while (start < shorter && a[start] === b[start]) start++;
  while (end < shorter - start && a[a.length - 1 - end] === b[b.length - 1 - end]) end++;
  for (const node of [left, right]) {
    highlight.add(new StaticRange({ startContainer: node, startOffset: start, endContainer: node, endOffset: node.length - end }));
  }
}

// Only the entries on the screen are marked, which keeps a long page quick.
function markWhenVisible(entries) {
  if (!window.Highlight) return;
  const highlight = new Highlight();
  CSS.highlights.set("changed", highlight);
  const observer = new IntersectionObserver(sightings => {
    for (const { target } of sightings.filter(sighting => sighting.isIntersecting)) {
      observer.unobserve(target);
      for (const row of target.querySelectorAll("tr")) {
        const [left, right] = [...row.querySelectorAll("pre")].map(value => (value.normalize(), value.firstChild));
        if (left && right) markDifference(left, right, highlight);
      }
    }
  });
  entries.forEach(entry => observer.observe(entry));
}

function searchableText(entry) {
  const parts = entry.querySelectorAll("h2, code, p, th[scope], pre");
  return [...parts].map(part => part.textContent).join("\n").toLowerCase();
}

addEventListener("DOMContentLoaded", () => {
  const [filter, text, outcome, moved, conflicts, matching] =
    ["filter", "text", "outcome", "moved", "conflicts", "matching"].map(id => document.getElementById(id));
  const entries = [...document.querySelectorAll("article")];
  const texts = [];

  const labels = new Map(entries.map(entry => [entry.dataset.outcome, entry.querySelector(".outcome")?.textContent]));
  for (const [value, label] of labels) outcome.add(new Option(label, value));

  conflicts.parentElement.hidden = !entries.some(entry => "conflict" in entry.dataset);

  function apply() {
    const wanted = text.value.trim().toLowerCase();
    let count = 0;
    entries.forEach((entry, i) => {
      const matches = (!outcome.value || entry.dataset.outcome === outcome.value) &&
        (!moved.value || entry.dataset.moved === moved.value) &&
        (!conflicts.checked || "conflict" in entry.dataset) &&
        (!wanted || (texts[i] ??= searchableText(entry)).includes(wanted));
      entry.hidden = !matches;
      if (matches) count++;
    });
    matching.value = `${count} of ${entries.length} entries`;
  }

  filter.addEventListener("input", apply);
  filter.hidden = entries.length === 0;
  apply();
  markWhenVisible(entries);
});
