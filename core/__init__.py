"""Rules and contracts. Nothing here touches SQL, the network or another process."""

VERSION = "0.1.0"
