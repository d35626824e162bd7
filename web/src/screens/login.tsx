import { ApiError, asApiError, needsLogin, send } from "../api/client";
import { Field, Problem, useAction, useDraft } from "../ui/forms";

async function logIn(token: string) {
  await send("post", "/api/login", { body: { token } }).catch((error) => {
    // The server's own hint is for clients of the API.
    if (asApiError(error).status !== 401) throw error;
    throw new ApiError("That is not the login token", "It differs from the agents' pairing code.");
  });
  needsLogin.value = false;
}

/** Takes "#token=…" out of the address, so that it is in no history or copied link. */
export async function logInFromAddress(): Promise<void> {
  const fields = new URLSearchParams(location.hash.slice(1));
  const token = fields.get("token");
  if (token === null) return;
  fields.delete("token");
  history.replaceState(null, "", `#${fields.toString()}`);
  // A wrong token leads to the form.
  await logIn(token).catch(() => {});
}

export function Login() {
  const { values, bind } = useDraft({ token: "" });
  const { error, submits } = useAction();
  return (
    <main>
      <form class="form login" onSubmit={submits(() => logIn(values.token.trim()))}>
        <h1 class="brand">
          <img src="icon.svg" alt="" />
          hotline
        </h1>
        <p>
          This server needs its login token, which <code>hotline serve</code> was given or printed
          when it started.
        </p>
        <Field label="Login token">
          <input
            type="password"
            autocomplete="current-password"
            autofocus
            required
            {...bind("token")}
          />
        </Field>
        <Problem error={error} />
        <div class="actions">
          <button class="primary">Log in</button>
        </div>
      </form>
    </main>
  );
}
