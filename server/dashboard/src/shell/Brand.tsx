import icon from "../icon.svg";

export function Brand() {
  return (
    <span className="brand">
      <img src={icon} alt="" width={22} height={22} /> Hexforge
    </span>
  );
}
