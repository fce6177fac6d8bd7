// A saved page of one recording. Its audio comes last in the file, so that the timeline shows first.

byId("name").textContent = DATA.name;
byId("back").hidden = !DATA.hasIndex;
const viewer = new Viewer();
viewer.show(unpacked(DATA.recording));

document.addEventListener("DOMContentLoaded", () => {
  const pieces = [...document.querySelectorAll("script.sound")];
  viewer.timeline.setSound(
    new Blob(
      pieces.map((piece) => fromBase64(piece.textContent)),
      { type: "audio/mpeg" },
    ),
  );
  for (const piece of pieces) piece.remove();
  const wanted = new URLSearchParams(location.hash.slice(1)); // as the index links to an episode
  if (wanted.has("start"))
    viewer.playFrom(Number(wanted.get("start")), wanted.get("speaker"), Number(wanted.get("end")));
});
