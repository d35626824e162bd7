// The whole page: which screen shows, and what lies over any of them.
import { useEffect } from "preact/hooks";
import { get, needsLogin } from "../api/client";
import { FleetScreen } from "../fleet/screen";
import { askStore, hasStore } from "../fleet/state";
import { Home } from "../screens/home";
import { Login } from "../screens/login";
import { RecordingsScreen } from "../screens/recordings";
import { Wizard } from "../screens/wizard";
import { followServer, isServerLost } from "../state/live";
import { amend, place } from "../state/place";
import { subject } from "../state/subject";
import { MeasureDialog } from "../trace/measure";
import { TraceScreen } from "../trace/screen";
import { DropZone } from "./drop_zone";
import { Header } from "./header";
import { Banner, Toast } from "./messages";
import { Profile } from "./profile";
import "./frame.css";

/** An address that names nothing leads to what the server shows by default, if anything. */
async function showDefault() {
  const isBare = () => !place.value.screen && !place.value.device && !place.value.recording;
  await askStore();
  if (!isBare()) return;
  const { device, recording, live } = await get("/api/summary");
  if (recording && isBare()) amend(live && device ? { device } : { recording });
  if (hasStore.value && isBare()) amend({ screen: "fleet" });
}

function Screen() {
  const { screen, device, recording } = place.value;
  if (screen === "new") return <Wizard />;
  if (screen === "recordings") return <RecordingsScreen />;
  if (screen === "fleet") return <FleetScreen />;
  if (screen === "trace") return <TraceScreen />;
  if (screen || !(device || recording)) return <Home />;
  return <Profile key={JSON.stringify(subject.value)} />;
}

function Workspace() {
  useEffect(followServer, []);
  useEffect(() => {
    // The home screen stays when this fails, and says itself what is wrong.
    showDefault().catch(() => {});
  }, []);
  return (
    <>
      <Header />
      {isServerLost.value && (
        <Banner title="The server does not answer.">
          Check that <code>hotline serve</code> is running. This page reconnects by itself.
        </Banner>
      )}
      <main>
        <Screen />
      </main>
      <MeasureDialog />
      <DropZone />
      <Toast />
    </>
  );
}

export function App() {
  return needsLogin.value ? <Login /> : <Workspace />;
}
