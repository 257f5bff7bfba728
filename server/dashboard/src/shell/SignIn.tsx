import { useState } from "react";
import { useLocation } from "wouter";
import { useAction } from "../api/action";
import { signIn } from "../api/session";
import { Command } from "../components/Controls";
import { ErrorNote, Note } from "../components/Feedback";
import { useView } from "../components/view";
import { Brand } from "./Brand";

/** Stands in for any view, which appears once the token is accepted. */
export function SignIn() {
  const view = useView();
  const [path, navigate] = useLocation();
  const [token, setToken] = useState("");
  const entry = useAction({
    mutationFn: signIn,
    onSuccess: () => (path === "/sign-in" ? navigate("/", { replace: true }) : view.set({ "sign-in": "" })),
  });
  return (
    <main className="gate">
      <Brand />
      <form
        className="card padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          entry.mutate(token);
        }}
      >
        <h1>Sign in</h1>
        {view.get("sign-in") === "expired" && <Note tone="warn">That link has expired, or has been used already.</Note>}
        <div className="field">
          <span>Open the link that this prints</span>
          <Command parts={["hexforge dashboard"]} />
        </div>
        <label className="field">
          <span>Or paste a token</span>
          <input
            type="password"
            autoComplete="off"
            required
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </label>
        <ErrorNote error={entry.error} />
        <button className="button primary" disabled={entry.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
