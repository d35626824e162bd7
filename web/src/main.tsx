import "./styles/tokens.css";
import "./styles/base.css";
import { render } from "preact";
import { App } from "./frame/app";
import { logInFromAddress } from "./screens/login";

void logInFromAddress().then(() => render(<App />, document.getElementById("app")!));
