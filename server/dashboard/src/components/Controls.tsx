import * as AlertDialog from "@radix-ui/react-alert-dialog";
import * as ToggleGroup from "@radix-ui/react-toggle-group";
import { Check, Copy, Search } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";

interface ChoiceProps {
  label: string;
  value: string;
  options: { value: string; label: ReactNode; title?: string }[];
  onChange: (value: string) => void;
}

/** One of a few. */
export function Choice({ label, value, options, onChange }: ChoiceProps) {
  // The library keeps the empty value for "none of them".
  const PREFIX = "=";
  return (
    <ToggleGroup.Root
      type="single"
      className="choice"
      aria-label={label}
      value={PREFIX + value}
      onValueChange={(chosen) => {
        if (chosen) onChange(chosen.slice(PREFIX.length));
      }}
    >
      {options.map((option) => (
        <ToggleGroup.Item
          key={option.value}
          value={PREFIX + option.value}
          title={option.title}
          aria-label={option.title}
        >
          {option.label}
        </ToggleGroup.Item>
      ))}
    </ToggleGroup.Root>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

/** Reports its text once the typing pauses. */
export function SearchBox({ label, value, onChange }: SearchProps) {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      onChange(typed);
      setTyped(undefined);
    }, 200);
    return () => clearTimeout(timer);
  }, [typed, onChange]);
  return (
    <label className="search">
      <Search aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        value={typed ?? value}
        onChange={(event) => setTyped(event.target.value)}
      />
      <kbd aria-hidden>/</kbd>
    </label>
  );
}

interface ActionProps {
  onPress: () => void;
  disabled?: boolean;
  title?: string;
  /** More classes. */
  look?: string;
  children: ReactNode;
}

/** By the second click of a double one, the first may have put another button in its place, so that one is ignored. */
export function ActionButton({ onPress, look = "", ...rest }: ActionProps) {
  return (
    <button type="button" className={`button ${look}`} onClick={({ detail }) => detail < 2 && onPress()} {...rest} />
  );
}

interface ConfirmProps {
  /** The words on the button that asks, and on the one that agrees. */
  action: string;
  question: string;
  onConfirm: () => void;
  children: ReactNode;
}

export function Confirm({ action, question, onConfirm, children }: ConfirmProps) {
  return (
    <AlertDialog.Root>
      <AlertDialog.Trigger className="button" onClick={(event) => event.detail > 1 && event.preventDefault()}>
        {action}
      </AlertDialog.Trigger>
      <AlertDialog.Portal>
        {/* The library's own overlay adds a style element, which the content security policy forbids. */}
        <div className="backdrop" />
        <AlertDialog.Content className="dialog" aria-modal>
          <AlertDialog.Title>{question}</AlertDialog.Title>
          <AlertDialog.Description className="muted">{children}</AlertDialog.Description>
          <div className="row end">
            <AlertDialog.Cancel className="button">Keep it</AlertDialog.Cancel>
            <AlertDialog.Action className="button danger" onClick={onConfirm}>
              {action}
            </AlertDialog.Action>
          </div>
        </AlertDialog.Content>
      </AlertDialog.Portal>
    </AlertDialog.Root>
  );
}

/** A command to copy. Lines break between its parts where they can. */
export function Command({ parts }: { parts: string[] }) {
  const text = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState(false);
  async function copy() {
    if (window.isSecureContext) {
      await navigator.clipboard.writeText(parts.join(" "));
    } else if (text.current) {
      getSelection()?.selectAllChildren(text.current);
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- over plain HTTP there is no other way
      if (!document.execCommand("copy")) return;
    }
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <div className="command">
      <code ref={text}>{parts.flatMap((part, index) => [index > 0 ? " " : "", <span key={index}>{part}</span>])}</code>
      <button className="button icon" aria-label={copied ? "Copied" : "Copy the command"} onClick={() => void copy()}>
        {copied ? <Check aria-hidden /> : <Copy aria-hidden />}
      </button>
    </div>
  );
}
