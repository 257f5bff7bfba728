import type { GetViewerResponse } from "@proto/dashboard_service";
import { Cpu, Gauge, Grid3x3, List, LogOut, Smartphone, Stethoscope, Upload } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useAction } from "../api/action";
import { signOut, useMay } from "../api/session";
import { Note } from "../components/Feedback";
import { Brand } from "./Brand";
import { ThemeChoice } from "./Theme";

const PLACES = [
  { href: "/", title: "Overview", icon: Gauge },
  { href: "/jobs", title: "Jobs", icon: List },
  { href: "/batches", title: "Batches", icon: Grid3x3 },
  { href: "/submit", title: "Submit", icon: Upload },
  { href: "/devices", title: "Devices", icon: Smartphone },
  { href: "/socs", title: "SoCs", icon: Cpu },
  { href: "/explain", title: "Explain", icon: Stethoscope },
];

export function Sidebar({ viewer }: { viewer: GetViewerResponse }) {
  const [path] = useLocation();
  const section = `/${path.split("/")[1] ?? ""}`.replace("/compare", "/jobs");
  const exit = useAction({ mutationFn: signOut });
  const maySubmit = useMay("submit");
  return (
    <header className="sidebar">
      <Link href="/" className="home">
        <Brand />
      </Link>
      <nav aria-label="Main">
        {PLACES.filter(({ href }) => maySubmit || href !== "/submit").map(({ href, title, icon: Icon }) => (
          <Link key={href} href={href} aria-current={href === section ? "page" : undefined}>
            <Icon aria-hidden /> {title}
          </Link>
        ))}
      </nav>
      <footer>
        {exit.error && <Note tone="bad">You are still signed in. {exit.error.message}</Note>}
        <div className="viewer">
          <strong>{viewer.name}</strong>
          <small>
            {viewer.role} · project {viewer.project}
          </small>
        </div>
        <ThemeChoice />
        <button className="button icon" aria-label="Sign out" title="Sign out" onClick={() => exit.mutate()}>
          <LogOut aria-hidden />
        </button>
      </footer>
    </header>
  );
}
