// Preloaded into a server that would listen on every interface: binds it to loopback, and tells the parent the port.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => process.send(this.address().port));
};
