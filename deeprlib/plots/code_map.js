// Draws each `.code-map` that hover.py wrote. Names are only ever set as `textContent`.
for (const root of document.querySelectorAll(".code-map:empty")) {
  const maps = JSON.parse(root.dataset.maps), SIDE = 1000, MOST_LISTED = 6;
  const add = (parent, tag, attributes = {}, text = "") => {
    const inDrawing = tag === "svg" || parent instanceof SVGElement;
    const space = inDrawing ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
    const node = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return node;
  };
  const controls = add(root, "div", { class: "controls" });
  const menu = add(controls, "select", { "aria-label": "Which map" });
  for (const title in maps) add(menu, "option", {}, title);
  menu.hidden = menu.length < 2;
  const search = add(controls, "input", {
    type: "search", placeholder: "Search for a name or a code", "aria-label": "Search the map",
  });
  const drawing = add(root, "svg");
  const about = add(root, "div", { class: "about", "aria-live": "polite" });
  let codes, view, chosen, matches, grabbed;

  function draw() {
    drawing.replaceChildren();
    drawing.setAttribute("viewBox", `${view.x} ${view.y} ${view.side} ${view.side}`);
    root.classList.toggle("zoomed", view.side < SIDE);
    const box = drawing.getBoundingClientRect(), wide = Math.min(box.width, box.height) || 600;
    const pixel = view.side / wide, small = wide < 450, picked = codes[chosen];
    for (const other of picked?.nearest ?? []) {
      const [[x1, y1], [x2, y2]] = [picked.at, codes[other].at];
      add(drawing, "line", { x1, y1, x2, y2 });
    }
    codes.forEach(({ at: [cx, cy], colour }, row) => {
      const near = row === chosen || picked?.nearest.includes(row);
      const look = near ? "chosen" : matches && !matches.includes(row) ? "dim" : "";
      const r = pixel * (small ? 3 : 4.5) * (row === chosen ? 1.8 : 1);
      add(drawing, "circle", { cx, cy, r, fill: colour, class: look });
    });
    const lettering = { "font-size": pixel * (small ? 10 : 13), "stroke-width": pixel * 3 };
    const written = [];
    for (const { name, at: [x, y] } of maps[menu.value].labels) {
      const label = add(drawing, "text", { x: Math.min(Math.max(x, 90), SIDE - 90), y, ...lettering }, name);
      const a = label.getBBox();
      const covers = b => a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < 0.8 * a.height;
      if (written.some(covers)) label.remove();
      else written.push(a);
    }
  }

  function list(rows) {
    const items = add(about, "ol");
    for (const row of rows) add(add(items, "li"), "button", {}, codes[row].name).onclick = () => choose(row);
  }

  function choose(row) {
    chosen = row;
    about.replaceChildren();
    if (codes[row]) {
      add(add(about, "p"), "b", {}, codes[row].name);
      add(about, "p", {}, `${codes[row].chapter ?? "No ICD chapter"}. Its nearest codes are:`);
      list(codes[row].nearest);
    } else if (matches) {
      add(about, "p", {}, matches.length ? `${matches.length} codes match. The commonest:` : "No code matches.");
      list(matches.slice(0, MOST_LISTED));
    } else add(about, "p", {}, "Point at a code, or tap it, to see its name and its nearest codes.");
    draw();
  }

  function find() {
    const query = search.value.trim().toLowerCase(), undotted = query.replace(".", "");
    const holds = name => name.includes(query) || name.includes(`(${undotted}`);
    matches = query ? [...codes.keys()].filter(row => holds(codes[row].name.toLowerCase())) : null;
    choose(matches?.length === 1 ? matches[0] : null);
  }

  function look(side, [x, y]) {
    const inside = centre => Math.min(Math.max(centre - side / 2, 0), SIDE - side);
    view = { x: inside(x), y: inside(y), side };
    draw();
  }

  const middle = () => [view.x + view.side / 2, view.y + view.side / 2];
  for (const [label, factor] of [["Zoom in", 0.5], ["Zoom out", 2]])
    add(controls, "button", {}, label).onclick = () =>
      look(Math.min(view.side * factor, SIDE), codes[chosen]?.at ?? middle());

  const under = event =>
    new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());

  function point(event) {
    const { x, y } = under(event);
    if (grabbed && event.buttons) return look(view.side, [middle()[0] + grabbed.x - x, middle()[1] + grabbed.y - y]);
    const distances = codes.map(({ at }) => Math.hypot(at[0] - x, at[1] - y));
    const row = distances.indexOf(Math.min(...distances));
    if (row !== chosen && distances[row] < view.side / 40) choose(row);
  }
  drawing.onpointermove = point;
  drawing.onpointerdown = event => {
    grabbed = null;
    drawing.setPointerCapture(event.pointerId);
    point(event);
    grabbed = under(event);
  };
  drawing.onpointerup = () => (grabbed = null);
  search.oninput = find;
  menu.onchange = () => {
    codes = maps[menu.value].codes;
    view = { x: 0, y: 0, side: SIDE };
    find();
  };
  menu.onchange();
}
