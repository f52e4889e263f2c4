using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  sockets = [(name = "http", http = (), service = "front")],
  services = [
    (name = "front", worker = (
      compatibilityDate = "2026-12-01",
      modules = [(name = "front.js", esModule = embed "front.js")],
      bindings = [(name = "loader", workerLoader = (limits = (memoryMb = 128)))],
    )),
    # In place of the default, which would let workers reach the network.
    (name = "internet", network = (allow = [])),
  ],
);
