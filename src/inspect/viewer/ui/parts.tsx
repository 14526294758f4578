// What several panels are made of. Whoever wrote a text, it is only ever a text node.

import type { ComponentChildren, RefObject } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Attachment } from '../../../../machines/message.ts';
import { number, pretty } from './format.ts';

const [FOLDED_CHARACTERS, FOLDED_LINES] = [700, 10];

export const Pill = ({ status, id }: { status?: string; id?: string }) =>
  status && (
    <span id={id} class={`pill ${status}`}>
      {status}
    </span>
  );

/** A long text is folded, and says so. `room` multiplies how much is shown. */
export function Text({ text, room = 1, code }: { text: string; room?: number; code?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const start = text.slice(0, FOLDED_CHARACTERS * room);
  const folded = start.split('\n', FOLDED_LINES * room).join('\n');
  const isLong = folded.length < text.trimEnd().length;
  return (
    <>
      <p class={code ? 'text code' : 'text'}>{isLong && !isWhole ? `${folded}…` : text}</p>
      {isLong && (
        <button type="button" class="link" onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : `Show all ${number(text.length)} characters`}
        </button>
      )}
    </>
  );
}

export function Value({ value, room }: { value: unknown; room?: number }) {
  const text = useMemo(() => (typeof value === 'string' ? value : pretty(value)), [value]);
  return <Text text={text} room={room} code={typeof value !== 'string'} />;
}

/** Its content is made only once it is open. */
export function Fold({
  title,
  open,
  children,
}: {
  title: ComponentChildren;
  open?: boolean;
  children: ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(open);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && children}
    </details>
  );
}

/** Closed, it shows how the JSON begins. */
export function Data({ title = 'data', value }: { title?: string; value: unknown }) {
  const start = useMemo(() => JSON.stringify(value)?.slice(0, 200), [value]);
  const heading = (
    <>
      {title} <code>{start}</code>
    </>
  );
  return (
    value !== undefined && (
      <Fold title={heading}>
        <Value value={value} room={10} />
      </Fold>
    )
  );
}

function File({ file: { mediaType, data, name = mediaType } }: { file: Attachment }) {
  const [isLarge, setLarge] = useState(false);
  const [isBroken, setBroken] = useState(false);
  // In an <img> an SVG runs no script and loads nothing. Anything else is only offered to be saved.
  const isImage = /^image\/[\w.+-]+$/.test(mediaType) && !isBroken;
  const url = useMemo(() => `data:${isImage ? mediaType : 'application/octet-stream'};base64,${data}`, [isImage, data]);
  if (!isImage) {
    return (
      <a class="file" href={url} download={name}>
        {name} <small>{number(Math.ceil((data.length * 0.75) / 1000))} kB</small>
      </a>
    );
  }
  return (
    <button type="button" class={isLarge ? 'image large' : 'image'} title={name} onClick={() => setLarge(!isLarge)}>
      <img src={url} alt={name} onError={() => setBroken(true)} />
    </button>
  );
}

export const Files = ({ files = [] }: { files?: readonly Attachment[] }) =>
  files.length > 0 && (
    <div class="files">
      {files.map((file) => (
        <File file={file} />
      ))}
    </div>
  );

export function Tabs<Key extends string>(props: {
  titles: Partial<Record<Key, string | false>>;
  chosen: Key;
  choose(key: Key): void;
}) {
  const tabs = Object.entries(props.titles).filter(([, title]) => title) as [Key, string][];
  return (
    <div class="tabs" role="tablist">
      {tabs.map(([key, title]) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={key === props.chosen}
          onClick={() => props.choose(key)}
        >
          {title}
        </button>
      ))}
    </div>
  );
}

/** Keeps a list at its bottom, if that is where the reader was. A change of `anew` takes them there. */
export function useBottom(anew: unknown): RefObject<HTMLDivElement | null> {
  const ref = useRef<HTMLDivElement>(null);
  const last = useRef({ isStuck: true, top: 0, anew });
  const { current: list } = ref;
  // Read before the list changes.
  if (last.current.anew !== anew || (list && list.scrollHeight - list.scrollTop - list.clientHeight < 4)) {
    last.current = { ...last.current, isStuck: true, anew };
  } else if (list && list.scrollTop < last.current.top) last.current.isStuck = false;
  const keep = (): void => {
    if (!ref.current) return;
    if (last.current.isStuck) ref.current.scrollTop = ref.current.scrollHeight;
    last.current.top = ref.current.scrollTop;
  };
  useLayoutEffect(keep);
  // An image has no height until it has loaded.
  useLayoutEffect(() => ref.current?.addEventListener('load', keep, { capture: true }), []);
  return ref;
}
