import { Fragment, type ReactNode, useState } from "react";
import { Link, stackAddress } from "../data/route.tsx";

/** The directory is set lighter than the name, which is what the eye looks for. A long path wraps after a slash. */
export function StackName({ path }: { path: string }): ReactNode {
  const cut = path.lastIndexOf("/") + 1;
  return (
    <>
      <span className="directory">{wrapping(path.slice(0, cut))}</span>
      {wrapping(path.slice(cut))}
    </>
  );
}

function wrapping(text: string): ReactNode {
  return text.split(/(?<=\/)|(?=@)/).map((part, index) => (
    <Fragment key={index}>
      {part}
      <wbr />
    </Fragment>
  ));
}

/** With `row`, the keys `j` and `k` stop at it. */
export function StackLink({ path, row }: { path: string; row?: boolean }): ReactNode {
  return (
    <Link className="stack-link" data-row={row} to={stackAddress(path)}>
      <StackName path={path} />
    </Link>
  );
}

/** The rest unfold in place, or are listed at `rest`. */
export function StackLinks({ paths, limit, rest }: { paths: string[]; limit: number; rest?: string }): ReactNode {
  const [all, setAll] = useState(false);
  const more = `and ${paths.length - limit} more`;
  return (
    <span className="stack-links">
      {(all ? paths : paths.slice(0, limit)).map((path) => (
        <StackLink key={path} path={path} />
      ))}
      {!all &&
        paths.length > limit &&
        (rest ? (
          <Link to={rest}>{more}</Link>
        ) : (
          <button type="button" className="plain" onClick={() => setAll(true)}>
            {more}
          </button>
        ))}
    </span>
  );
}
