// The index of a folder's pages. Its entries come last in the file, in pieces.

const failures = Object.values(DATA.failed);
byId("failures").hidden = !failures.length;
byId("failed-count").textContent = `${counted(failures.length, "file")} could not be labelled`;
for (const failure of failures) byId("failed").append(element("li", {}, failure));

const ranking = new Ranking((entry, choices) => `${entry.link}#${choices}`);
document.addEventListener("DOMContentLoaded", () => {
  const entries = [...document.querySelectorAll("script.entries")].flatMap((piece) => JSON.parse(piece.textContent));
  byId("heading").textContent = counted(entries.length, "recording");
  address.watch(() => ranking.draw(entries));
});
