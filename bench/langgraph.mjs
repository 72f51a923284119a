// Does the task of task.go with LangGraph's prebuilt agent and its SQLite checkpointer,
// both at their defaults. Each line of input asks for one run, and gets one line back.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.argv[1]}/`);
const { BaseChatModel } = require("@langchain/core/language_models/chat_models");
const { AIMessage } = require("@langchain/core/messages");
const { tool } = require("@langchain/core/tools");
const { SqliteSaver } = require("@langchain/langgraph-checkpoint-sqlite");
const { createReactAgent } = require("@langchain/langgraph/prebuilt");
const { z } = require("zod");

class InstantModel extends BaseChatModel {
  constructor(steps) {
    super({});
    this.steps = steps;
  }
  _llmType() {
    return "instant";
  }
  bindTools() {
    return this;
  }
  async _generate(history) {
    const step = history.length / 2;
    const reply = { content: "All orders have shipped.", usage_metadata: { input_tokens: 100, output_tokens: 20, total_tokens: 120 } };
    if (step < this.steps) {
      reply.content = "";
      reply.tool_calls = [{ id: `call_${step}`, name: "lookup", args: { order: `ord-${step}`, quantity: step } }];
    }
    return { generations: [{ text: reply.content, message: new AIMessage(reply) }] };
  }
}

const lookup = tool(({ order }) => `{"order":"${order}","status":"shipped"}`, {
  name: "lookup",
  description: "Look up an order.",
  schema: z.object({ order: z.string(), quantity: z.number().int() }),
});

const agents = new Map();
let runs = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const { steps, path } = JSON.parse(line);
  if (!agents.has(line)) {
    const checkpointer = SqliteSaver.fromConnString(path);
    agents.set(line, createReactAgent({ llm: new InstantModel(steps), tools: [lookup], prompt: "You track orders.", checkpointer }));
  }
  const began = process.hrtime.bigint();
  const { messages } = await agents.get(line).invoke(
    { messages: [{ role: "user", content: "Look up every order." }] },
    { configurable: { thread_id: `run-${++runs}` }, recursionLimit: 4 * steps },
  );
  const took = Number(process.hrtime.bigint() - began);
  const results = messages.filter((m) => m.type === "tool" && m.status !== "error").length;
  console.log(JSON.stringify({ took, results, answer: messages.at(-1).content }));
}
