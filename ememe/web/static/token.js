// What a browser gets in place of a page, if it lacks the server's token.

byId("wrong").hidden = !TOKEN;
byId("form").onsubmit = (event) => {
  event.preventDefault();
  location.replace(`?${new URLSearchParams({ token: byId("token").value.trim() })}${location.hash}`);
};
