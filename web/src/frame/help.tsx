import { shortcuts } from "../state/shortcuts";
import { Dialog } from "../ui/overlays";

const KEY_NAMES: Record<string, string> = {
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  Escape: "Esc",
};

export function Help({ onClose }: { onClose: () => void }) {
  const keysByHelp = new Map<string, string[]>();
  for (const { key, help } of shortcuts.value) {
    keysByHelp.set(help, [...(keysByHelp.get(help) ?? []), key]);
  }
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {[...keysByHelp].map(([help, keys]) => (
          <div>
            <dt>
              {keys.map((key) => (
                <kbd>{KEY_NAMES[key] ?? key}</kbd>
              ))}
            </dt>
            <dd>{help}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
