# Laid over docker-compose.yml, this leaves out the local broker and the demo's producers.
services:
  kafka: &left-out
    profiles: [local]
  demo-ballots: *left-out
  demo-examples: *left-out
  demo-arena: *left-out
  demo-camps: *left-out
  topics:
    depends_on: !reset {}
