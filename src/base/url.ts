/** `undefined` for anything but an `http://` or `https://` URL. */
export function parseHttpUrl(text: string): URL | undefined {
  return /^https?:\/\/[^/]/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** Writes git's `user@host:path` as an `ssh://` URL, and leaves any other address as it is. */
export function withGitScheme(address: string): string {
  return address.includes("://") ? address : address.replace(/^([^/:]+):\/?/, "ssh://$1/");
}
