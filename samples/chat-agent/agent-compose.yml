# An agent to talk to. It remembers the conversation for as long as its sandbox is kept.
#
#   agent-compose up
#   agent-compose run -it chat --prompt "Hello"
#   agent-compose run chat --sandbox ID --prompt "What did I say first?"
name: chat-agent

agents:
  chat:
    system_prompt: You are a colleague at a terminal. Answer briefly, and run a command when that settles a question.
