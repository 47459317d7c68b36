import { type ReactNode, useState } from "react";
import { Link, stackAddress } from "../data/route.tsx";

/** The directory is set lighter than the name, which is what the eye looks for. */
export function StackName({ path }: { path: string }): ReactNode {
  const cut = path.lastIndexOf("/") + 1;
  return (
    <>
      <span className="directory">{path.slice(0, cut)}</span>
      {path.slice(cut)}
    </>
  );
}

export function StackLink({ path }: { path: string }): ReactNode {
  return (
    <Link className="stack-link" to={stackAddress(path)}>
      <StackName path={path} />
    </Link>
  );
}

export function StackLinks({ paths, limit }: { paths: string[]; limit: number }): ReactNode {
  const [all, setAll] = useState(false);
  return (
    <span className="stack-links">
      {(all ? paths : paths.slice(0, limit)).map((path) => (
        <StackLink key={path} path={path} />
      ))}
      {!all && paths.length > limit && (
        <button type="button" className="plain" onClick={() => setAll(true)}>
          and {paths.length - limit} more
        </button>
      )}
    </span>
  );
}
