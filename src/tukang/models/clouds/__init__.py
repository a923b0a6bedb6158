"""The same protocols, at the addresses and with the logins of Azure, Google Cloud and AWS."""
