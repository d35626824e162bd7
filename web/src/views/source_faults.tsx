// Why a function's source is missing or wrong, and how to put that right.
import type { Schema } from "../api/client";
import { openSettings } from "../frame/settings";
import { Empty } from "../ui/states";

export function NoLines({ kind }: { kind: Schema<"FrameKind"> }) {
  const isFixable = kind === "native" || kind === "unnamed" || kind === "inlined";

  return (
    <Empty title="This function has no line numbers">
      {isFixable ? (
        <>
          <p>
            Build the program with <code>-g</code> or install its debug symbols, and tell the server
            where that build is.
          </p>
          <button onClick={openSettings}>Choose the binary or debug folder</button>
        </>
      ) : (
        <p>
          {kind === "kernel" ? "Kernel" : "JIT"} code has only names. Its callers show which of your
          functions led here.
        </p>
      )}
    </Empty>
  );
}

export function SourceFault(props: { file: Schema<"AnnotatedFile">; isTooShort: boolean }) {
  if (props.file.found && !props.isTooShort) return null;
  return (
    <p class="source-fix" role="status">
      <strong>
        {props.file.found ? "Some samples lie past this file's end." : "The source was not found."}
      </strong>
      Give the server the folder that the program was built from, or a path map.
      <button onClick={openSettings}>Choose the source folder</button>
    </p>
  );
}
