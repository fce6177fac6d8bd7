// What a browser gets in place of a page, if it lacks the server's token.

byId("wrong").hidden = !TOKEN;
byId("form").onsubmit = (event) => {
  event.preventDefault();
  const query = new URLSearchParams(location.search);
  query.set("token", byId("token").value.trim());
  location.replace(`?${query}${location.hash}`);
};
