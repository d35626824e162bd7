import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { asApiError } from "../api/client";
import type { ApiError } from "../api/client";
import type { Fetched } from "../api/fetching";
import "./forms.css";

export function Field(props: { label: string; help?: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <label>
        <span>{props.label}</span>
        {props.children}
      </label>
      {props.help && <p class="muted">{props.help}</p>}
    </div>
  );
}

export function Check(props: { label: string; isOn: boolean; set: (isOn: boolean) => void }) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.isOn}
        onChange={(event) => props.set(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

export function Problem({ error }: { error: ApiError | null }) {
  if (!error) return null;
  return (
    <div class="problem" role="alert">
      <strong>{error.message}</strong>
      {error.hint && <p>{error.hint}</p>}
    </div>
  );
}

/** For a button or form that asks something of the server, and shows its own failure. */
export function useAction() {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError | null>(null);

  function run(action: () => Promise<unknown>) {
    if (isBusy) return;
    setBusy(true);
    setError(null);
    action()
      .catch((failure) => setError(asApiError(failure)))
      .finally(() => setBusy(false));
  }

  const submits = (action: () => Promise<unknown>) => (event: Event) => {
    event.preventDefault();
    run(action);
  };
  return { isBusy, error, run, submits };
}

/** Calls `load` once for each `key`, and again on `retry`. */
export function useAnswer<T>(key: string, load: () => Promise<T>): Fetched<T> {
  const [attempt, setAttempt] = useState(0);
  const [last, setLast] = useState<{ key: string; attempt: number; data?: T; error?: ApiError }>();

  useEffect(() => {
    let isWanted = true;
    load().then(
      (data) => isWanted && setLast({ key, attempt, data }),
      (error) => isWanted && setLast({ key, attempt, error: asApiError(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [key, attempt]);

  const answer = last?.key === key ? last : undefined;
  return {
    data: answer?.data ?? null,
    error: answer?.error ?? null,
    isLoading: answer?.attempt !== attempt,
    retry: () => setAttempt(attempt + 1),
  };
}

/** A form's values, and the properties that tie an input to one of them. */
export function useDraft<T extends object>(start: T) {
  const [changes, setChanges] = useState<Partial<T>>({});
  const values = { ...start, ...changes };
  const set = (more: Partial<T>) => setChanges((old) => ({ ...old, ...more }));
  const bind = (name: keyof T) => ({
    value: String(values[name]),
    spellcheck: false,
    onInput: (event: { currentTarget: { value: string } }) =>
      set({ [name]: event.currentTarget.value } as Partial<T>),
  });
  return { values, changes, set, bind };
}

export type Draft<T extends object> = ReturnType<typeof useDraft<T>>;
