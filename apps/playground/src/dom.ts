/** An element that index.html is known to have. */
export function find<Found extends HTMLElement = HTMLElement>(selector: string, within: ParentNode = document): Found {
  const found = within.querySelector<Found>(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** Strings become text nodes. Nothing on this page is ever parsed as markup. */
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** A copy of what one of index.html's templates holds. */
export const fromTemplate = (selector: string): DocumentFragment =>
  document.importNode(find<HTMLTemplateElement>(selector).content, true);

export function withClass<Made extends HTMLElement>(className: string, element: Made): Made {
  element.className = className;
  return element;
}

/** For live regions, of which a screen reader announces every write, changed or not. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}
