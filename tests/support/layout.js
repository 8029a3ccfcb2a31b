// What is wrong with the page's layout, as a list of sentences.
() => {
  const root = document.querySelector("dialog:modal, :popover-open") ?? document.body;
  const width = document.documentElement.clientWidth;
  const hidden = ".unseen, .skip, .output, datalist, select *, textarea *, title";
  const shown = (element) =>
    element.checkVisibility() && !element.closest(hidden) && getComputedStyle(element).clipPath === "none";
  const name = (element) => `<${element.localName}> ${element.name || element.textContent.trim().slice(0, 30)}`;
  const faults = [];

  const boxes = [];
  for (const control of root.querySelectorAll("a, button, input, select, textarea, summary")) {
    if (!shown(control)) continue;
    const box = control.getBoundingClientRect();
    const bar = control.closest(".chart"); // thirty share a phone's width, and the list has the same links
    if (!bar && Math.min(box.width, box.height) < 43.99) faults.push(`${name(control)} is under 44 px`);
    boxes.push([control, box]);
  }
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (const range = new Range(); texts.nextNode(); ) {
    const parent = texts.currentNode.parentElement;
    if (!texts.currentNode.data.trim() || !shown(parent)) continue;
    range.selectNode(texts.currentNode);
    const lines = [...range.getClientRects()];
    // Of a line that ends in an ellipsis, only what fits is drawn.
    if (getComputedStyle(parent).textOverflow === "ellipsis") boxes.push([parent, parent.getBoundingClientRect()]);
    else for (const box of lines) boxes.push([parent, box]);
    if (lines.length < 2 || parent.closest("code, pre")) continue;
    for (const word of texts.currentNode.data.matchAll(/(?<![^\s-])[\w:]{2,16}(?![^\s,-])/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) faults.push(`"${word[0]}" is broken`);
    }
  }
  for (const shape of root.querySelectorAll("img, .badge, .strip span")) {
    if (shown(shape)) boxes.push([shape, shape.getBoundingClientRect()]);
  }

  if (document.documentElement.scrollWidth > width) faults.push("The page scrolls sideways");
  boxes.forEach(([element, a], place) => {
    const edge = element.closest(".card, dialog")?.getBoundingClientRect() ?? { left: 0, right: width };
    if (a.left < edge.left - 1 || a.right > edge.right + 1) faults.push(`${name(element)} sticks out`);
    for (const [other, b] of boxes.slice(place + 1)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 1 && down > 2 && !element.contains(other) && !other.contains(element)) {
        faults.push(`${name(element)} overlaps ${name(other)}`);
      }
    }
  });
  return faults;
}
