import { isSubmit } from "../controls";

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  onSubmit: () => void;
}

export function NoteField({ label, value, onChange, onSubmit }: Props) {
  return (
    <textarea
      class="note"
      rows={1}
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (!isSubmit(event)) return;
        event.preventDefault();
        if (value.trim()) onSubmit();
      }}
    />
  );
}
