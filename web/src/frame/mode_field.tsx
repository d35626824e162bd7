// Which of a thread's time a capture sees.
import { Field } from "../ui/forms";

const MODES = [
  ["cpu", "Running (cpu)"],
  ["off-cpu", "Waiting (off-cpu)"],
  ["wall", "Both (wall)"],
] as const;

export function ModeField(props: { mode: string; set: (mode: string) => void; help?: string }) {
  return (
    <Field label="Time spent" help={props.help}>
      <select value={props.mode} onInput={(event) => props.set(event.currentTarget.value)}>
        {MODES.map(([mode, title]) => (
          <option value={mode}>{title}</option>
        ))}
      </select>
    </Field>
  );
}
