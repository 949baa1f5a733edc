// The model services that OpenCode and pi know, by the prefix of their models' names, and the variables that they read
// a key from. A test compares this with the pinned programs. The general credentials of a cloud account, such as
// AWS_SECRET_ACCESS_KEY, are left out, since most commands that read them want no model.

/** The key of `nano-gpt` is in `NANO_GPT_API_KEY`. */
const NAMED_ALIKE = `
  302ai abacus above agentrouter agnes ai-router ai21 aiand aihubmix aimlapi ainetcafe aixy aki-io
  alibaba-coding-plan alibaba-token-plan ambient amd anyapi arcee atomic-chat auriko azure azure-cognitive-services
  baseten bee berget blueclaw bothub boundless cerebras chutes claudinio cloudferro-sherlock cohere cortecs
  crossmodel crusoe daoxe deepinfra deepseek dinference drun ebcloud echo edenai empiriolabs engy evroc fastrouter
  fireworks freemodel frogbot gmicloud greenpt groq helicone hetzner hpc-ai hyper impossibl inception inceptron inco
  infer inference inferx infomaniak iteracompute jalapeno jiekou kenari kilo klokintegration kosmik lilac liquid
  llmgateway llmtech llmtr lmstudio longcat lowrouter lucidquery lynkr meganova melious merge-gateway minimax
  mistral mixlayer moark modelis modelscope modular morph munito nan nano-gpt nearai nebius neosmith neuralwatt nova
  nvidia ofox openai opencode openreason openrouter opper orcarouter ovhcloud pareto pendra perplexity pioneer poe
  poolside prime qvac reflection requesty routing-run sakana salad-cloud sambanova sarvam scaleway sensenova
  siliconflow siliconflow-cn stackit standardcompute stepfun subconscious synthetic tempr tencent-coding-plan
  tencent-token-plan tencent-tokenhub tensorx tinfoil tokengo tokenrouter trustedrouter umans-ai
  umans-ai-coding-plan unorouter upstage vancine venice vivgrid vultr wallaby wandb xai xiaomi xpersona zeldoc
  zenmux`;

const NAMED_OTHERWISE = `
  abliteration-ai=ABLIT_KEY alibaba=DASHSCOPE_API_KEY alibaba-cn=DASHSCOPE_API_KEY
  alibaba-coding-plan-cn=ALIBABA_CODING_PLAN_API_KEY alibaba-token-plan-cn=ALIBABA_TOKEN_PLAN_API_KEY
  amazon-bedrock=AWS_BEARER_TOKEN_BEDROCK anthropic=ANTHROPIC_API_KEY,ANTHROPIC_OAUTH_TOKEN
  azure-openai-responses=AZURE_OPENAI_API_KEY bailing=BAILING_API_TOKEN clarifai=CLARIFAI_PAT
  cline-pass=CLINE_API_KEY cloudflare-ai-gateway=CLOUDFLARE_API_KEY cloudflare-workers-ai=CLOUDFLARE_API_KEY
  commandcode=CMD_API_KEY coralbricks=CORAL_API_KEY fireworks-ai=FIREWORKS_API_KEY friendli=FRIENDLI_TOKEN
  github-copilot=GITHUB_TOKEN,COPILOT_GITHUB_TOKEN,GH_TOKEN gitlab=GITLAB_TOKEN
  google=GOOGLE_API_KEY,GOOGLE_GENERATIVE_AI_API_KEY,GEMINI_API_KEY google-vertex=GOOGLE_CLOUD_API_KEY
  huggingface=HF_TOKEN io-net=IOINTELLIGENCE_API_KEY kimi-code-plan-cn=KIMI_API_KEY
  kimi-code-plan-global=KIMI_API_KEY kimi-coding=KIMI_API_KEY kuae-cloud-coding-plan=KUAE_API_KEY
  llmgateway-providers=LLMGATEWAY_API_KEY meta=META_MODEL_API_KEY minimax-cn=MINIMAX_API_KEY,MINIMAX_CN_API_KEY
  minimax-cn-coding-plan=MINIMAX_API_KEY minimax-coding-plan=MINIMAX_API_KEY modal=MODAL_PROXY_TOKEN
  model-oracle-ai=MODEL_ORACLE_API_KEY moonshotai=MOONSHOT_API_KEY moonshotai-cn=MOONSHOT_API_KEY
  munito-eu=MUNITO_API_KEY neon=NEON_AI_GATEWAY_TOKEN novita-ai=NOVITA_API_KEY oci=OCI_GENAI_API_KEY
  ollama-cloud=OLLAMA_API_KEY opencode-go=OPENCODE_API_KEY perplexity-agent=PERPLEXITY_API_KEY
  privatemode-ai=PRIVATEMODE_API_KEY qihang-ai=QIHANG_API_KEY qiniu-ai=QINIU_API_KEY regolo-ai=REGOLO_API_KEY
  runinfra=RUNINFRA_GATEWAY_KEY sap-ai-core=AICORE_SERVICE_KEY scnet-token-plan=SCNET_API_KEY scx-ai=SCX_API_KEY
  snowflake-cortex=SNOWFLAKE_CORTEX_PAT stepfun-ai=STEPFUN_API_KEY stepfun-ai-step-plan=STEPFUN_API_KEY
  stepfun-step-plan=STEPFUN_API_KEY submodel=SUBMODEL_INSTAGEN_ACCESS_KEY the-grid-ai=THEGRID_API_KEY
  thinkingmachines=TINKER_API_KEY togetherai=TOGETHER_API_KEY vercel=AI_GATEWAY_API_KEY
  vercel-ai-gateway=AI_GATEWAY_API_KEY vispark=VISPARK_LAB_API_KEY volcengine=ARK_API_KEY
  volcengine-coding-plan=ARK_CODING_PLAN_API_KEY wafer.ai=WAFER_API_KEY watsonx=WATSONX_AI_APIKEY
  xiaomi-token-plan-ams=XIAOMI_API_KEY,XIAOMI_TOKEN_PLAN_AMS_API_KEY
  xiaomi-token-plan-cn=XIAOMI_API_KEY,XIAOMI_TOKEN_PLAN_CN_API_KEY
  xiaomi-token-plan-sgp=XIAOMI_API_KEY,XIAOMI_TOKEN_PLAN_SGP_API_KEY zai=ZHIPU_API_KEY,ZAI_API_KEY
  zai-coding-plan=ZHIPU_API_KEY zenifra=ZENIFRA_AI_KEY zhipuai=ZHIPU_API_KEY zhipuai-coding-plan=ZHIPU_API_KEY`;

export const SERVICE_KEYS = new Map(
  `${NAMED_ALIKE} ${NAMED_OTHERWISE}`
    .trim()
    .split(/\s+/)
    .map((entry) => {
      const [service = "", keys = `${service.toUpperCase().replaceAll("-", "_")}_API_KEY`] = entry.split("=");
      return [service, keys.split(",")];
    }),
);
