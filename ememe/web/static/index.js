// The index of a folder's pages.

const failures = Object.entries(DATA.failed);
byId("heading").textContent = counted(DATA.entries.length, "recording");
byId("failures").hidden = !failures.length;
byId("failed-count").textContent = `${counted(failures.length, "file")} could not be labelled`;
for (const [name, error] of failures) byId("failed").append(element("li", {}, withName(name, error)));

const ranking = new Ranking((entry, choices) => `${entry.link}#${choices}`);
address.watch(() => ranking.draw(DATA.entries));
