// Making elements. Names are only ever given to them as text.

export type Attributes = Record<string, string | number>;

export function setAttributes(element: Element, attributes: Attributes): void {
  for (const name in attributes) {
    element.setAttribute(name, String(attributes[name]));
  }
}

export function addSvg<Tag extends keyof SVGElementTagNameMap>(
  parent: Element,
  tag: Tag,
  attributes: Attributes = {},
): SVGElementTagNameMap[Tag] {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  return parent.appendChild(element);
}

/** Works in an SVG document too. */
export function addHtml(parent: Element, tag: string, attributes: Attributes = {}): HTMLElement {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  setAttributes(element, attributes);
  return parent.appendChild(element);
}
