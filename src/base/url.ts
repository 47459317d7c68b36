/** `undefined` for anything but an `http://` or `https://` URL. */
export function parseHttpUrl(text: string): URL | undefined {
  return /^https?:\/\/[^/]/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}
