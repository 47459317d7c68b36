import { type ReactNode, useState } from "react";

const KEY = "holdfast.theme";

export function restoreTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

export function ThemeChoice(): ReactNode {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  const choose = (chosen: string): void => {
    localStorage.setItem(KEY, chosen);
    restoreTheme();
    setTheme(chosen);
  };
  return (
    <select aria-label="Theme" value={theme} onChange={({ target }) => choose(target.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
