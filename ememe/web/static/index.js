// The index of a folder's pages.

const failures = Object.values(DATA.failed);
byId("heading").textContent = counted(DATA.entries.length, "recording");
byId("failures").hidden = !failures.length;
byId("failed-count").textContent = `${counted(failures.length, "file")} could not be labelled`;
for (const failure of failures) byId("failed").append(element("li", {}, failure));

const ranking = new Ranking((entry, choices) => `${entry.link}#${choices}`);
address.watch(() => ranking.draw(DATA.entries));
