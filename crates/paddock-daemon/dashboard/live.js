// Follows the daemon's events, and notices when they stop coming.

import { openStream } from "./api.js";

/** A heartbeat comes each second. */
const SILENCE_MILLISECONDS = 3500;
const RETRY_MILLISECONDS = 1000;

/**
 * @param {(isUrgent: boolean) => void} onNews
 * @param {(isLive: boolean) => void} onState Called with each message, and each time the stream fails.
 * @returns {() => void} Stops following.
 */
export function follow(onNews, onState) {
  let timer = 0;
  let revision = "";
  let socket = connect();

  function connect() {
    const opened = openStream();
    opened.onclose = fail;
    opened.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      expectMore();
      onState(true);
      if (event.type !== "heartbeat" || event.revision !== revision) onNews(event.type.startsWith("question_"));
      revision = event.revision ?? revision;
    };
    expectMore();
    return opened;
  }

  function expectMore() {
    clearTimeout(timer);
    timer = setTimeout(fail, SILENCE_MILLISECONDS);
  }

  function stop() {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    socket.close();
  }

  function fail() {
    stop();
    revision = "";
    timer = setTimeout(() => (socket = connect()), RETRY_MILLISECONDS);
    onState(false);
  }

  return stop;
}
