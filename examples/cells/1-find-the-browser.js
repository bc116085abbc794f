// Find a tool by what it does.
const [tool] = await catalog.search("read a web page");
const { running } = await tool({ action: "status" });
return { found: tool.callableName, running };
