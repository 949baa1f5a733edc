import { randomBytes } from "node:crypto";
import { Hono } from "hono";
import * as z from "zod";
import { didYouMean, sha256, UserError } from "../../../guest/support/index.js";
import type { Services } from "../../projects/services.js";
import { ROLES } from "../../store/tokens.js";
import { body, byOf } from "../respond.js";
import { time } from "../views.js";

const NAME = /^[\p{L}\p{N}][\p{L}\p{N} .@_'-]{0,63}$/u;

export function tokenRoutes({ store: { tokens }, logger }: Services) {
  return new Hono()
    .get("/tokens", (context) =>
      context.json({ tokens: tokens.all().map((one) => ({ ...one, created_at: time(one.created_at) })) }),
    )
    .post("/tokens", body(z.object({ name: z.string().trim(), role: z.enum(ROLES) })), (context) => {
      const person = context.req.valid("json");
      if (!NAME.test(person.name))
        throw new UserError("a token's name has up to 64 letters, digits, spaces and . @ _ ' -");
      const token = `act_${randomBytes(32).toString("base64url")}`;
      if (!tokens.add(person, sha256(token)))
        throw new UserError(`${person.name} has a token already. To replace it, remove it first with "token rm"`);
      logger.info({ ...person, by: byOf(context) }, "token added");
      return context.json({ ...person, token });
    })
    .delete("/tokens/:name", (context) => {
      const { name } = context.req.param();
      const known = tokens.all().map((one) => one.name);
      if (!tokens.remove(name)) throw new UserError(`there is no token named ${name}.${didYouMean(name, known)}`);
      logger.info({ name, by: byOf(context) }, "token removed");
      return context.json({ removed: name });
    });
}
