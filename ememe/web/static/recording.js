// A saved page of one recording. Its audio comes last in the file, so that the timeline shows first.

const viewer = new Viewer();
byId("name").textContent = DATA.name;
viewer.show(unpacked(DATA.recording));

// A page cannot see whether an index lies beside it, but the index's links say so.
address.watch(() => {
  const [rank, side, rows] = ["rank", "side", "rows"].map(address.get);
  byId("back").hidden = rank === null;
  byId("index").href = `index.html#${addressText({ rank, side, rows })}`;
});

document.addEventListener("DOMContentLoaded", () => {
  const sides = [];
  for (const piece of document.querySelectorAll("script.sound")) {
    (sides[piece.dataset.side] ??= []).push(fromBase64(piece.textContent));
    piece.remove();
  }
  viewer.player.setSounds(sides.map((pieces) => new Blob(pieces, { type: "audio/mpeg" })));
  viewer.followAddress();
});
addEventListener("hashchange", () => viewer.followAddress());
