import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

function ThemeButton() {
  const [theme, setTheme] = useState(localStorage.getItem('theme'));
  const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  useLayoutEffect(() => {
    if (!theme) return;
    localStorage.setItem('theme', theme);
    document.documentElement.style.colorScheme = theme;
  }, [theme]);
  const label = isDark ? 'Light theme' : 'Dark theme';
  return (
    <button
      id="theme"
      type="button"
      aria-label={label}
      title={label}
      onClick={() => setTheme(isDark ? 'light' : 'dark')}
    />
  );
}

export function Header({
  title,
  notice,
  actions,
  children,
}: {
  title?: string;
  notice?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}) {
  useLayoutEffect(() => {
    document.title = title ? `${title} · Rolechart` : 'Rolechart';
  }, [title]);
  return (
    <header>
      <div class="title">
        <img src="icon.svg" alt="" width="24" height="24" />
        <h1>Rolechart</h1>
        {children}
      </div>
      <span id="notice" role="status" title={notice}>
        {notice}
      </span>
      {actions && <div class="actions">{actions}</div>}
      <ThemeButton />
    </header>
  );
}
