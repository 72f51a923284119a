// Runs a tool loop with a stock client, of which only the base URL and the key are Reins'.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";

const [baseURL, apiKey, library, form, goal] = process.argv.slice(2);
const stream = form === "stream";
const ran = [];
const tools = {
  pay: { schema: z.object({ amount: z.number() }), run: ({ amount }) => (ran.push(`pay ${amount}`), "paid") },
  look: { schema: z.object({}), run: () => (ran.push("look"), "nothing yet") },
};

let headers;
async function noting(...request) {
  const response = await fetch(...request);
  headers = response.headers;
  return response;
}

const loops = {
  openai() {
    const client = new OpenAI({ baseURL, apiKey, fetch: noting, maxRetries: 30 });
    return client.chat.completions
      .runTools({
        model: "any",
        stream,
        messages: [{ role: "system", content: "Be brief." }, { role: "user", content: goal }],
        tools: Object.entries(tools).map(([name, t]) => ({
          type: "function",
          function: { name, description: name, parameters: z.toJSONSchema(t.schema), parse: JSON.parse, function: t.run },
        })),
      })
      .finalContent();
  },
  async ai() {
    const result = await (stream ? streamText : generateText)({
      model: createOpenAICompatible({ name: "reins", baseURL, apiKey, fetch: noting })("any"),
      system: "Be brief.",
      prompt: goal,
      maxRetries: 30,
      stopWhen: stepCountIs(20),
      tools: Object.fromEntries(Object.entries(tools).map(([name, t]) => [name, tool({ inputSchema: t.schema, execute: t.run })])),
    });
    return result.text;
  },
};

const text = await loops[library]();
console.log(JSON.stringify({ text, ran, run: headers.get("reins-run"), status: headers.get("reins-status") }));
