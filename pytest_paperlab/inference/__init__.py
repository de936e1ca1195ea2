"""From a request to a reply: routes, retries, pacing, the reply log and prices."""
