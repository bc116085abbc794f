// Pages on which a snapshot must say what Chromium's accessibility tree says.
const shadow = (mode, html) => `<template shadowrootmode=${mode}>${html}</template>`;
const each = (words, write) => words.split(" ").map(write).join("");

export const PAGES = {
  fields: `${each("text search email tel url password number range checkbox radio date time month week datetime-local submit reset button", (type) => `<input type=${type} aria-label=${type}>`)}
    <input type=submit><input type=reset><input type=image alt=Send><input type=button value=Plain><input type=unknown title=Odd>
    <input list=teas title=Tea><datalist id=teas><option>Green</datalist><input list=absent title=Listless>
    <textarea title=Notes></textarea><output aria-label=Sum>3</output><progress value=1 max=2 title=Done></progress><meter value=.5 title=Fuel></meter>
    <select title=One><optgroup label=Warm><option>Red<option disabled>Pink</optgroup><option selected label=Blue>b</select>
    <select title=Many multiple><option selected>A<option selected>B<option>C<option hidden>D</select>`,
  labels: `<label>Wrapping <input></label><label for=a>First</label><input id=a><label for=a>second</label>
    <input placeholder=Hint><input placeholder=Hint title=Title><input aria-label=" " title=Blank>
    <span id=b>Billing</span><span id=c hidden>hidden <b>part</b></span><input aria-labelledby="b absent c">
    <input aria-labelledby=absent aria-label=Fallback>
    <label><input type=checkbox> Flash <input value=3 aria-label=count> times</label>
    <label><input type=checkbox> Every <select aria-label=unit><option>day<option selected>week</select></label>
    <label for=d>Labelled</label><button id=d>content</button>
    <label for=e>Not labelable</label><div id=e role=button>Own</div>
    <label>Required<span aria-hidden=true>*</span><input></label>
    <label for=f><img alt=Pictured></label><input id=f>
    <div role=textbox contenteditable aria-placeholder=Write></div>`,
  "names from content": `<button>a<b>b</b><div>c</div>d<br>e</button><button><span aria-label=Inner>x</span></button>
    <button title=Titled></button><a href=#><img alt=Logo> Home</a><a href=#><img title=Tip></a>
    <button><span style=display:none>no</span><span style=visibility:hidden>no <b style=visibility:visible>shown</b></span> yes</button>
    <button><span style=display:inline-block>in</span><span style=display:inline-block>line</span></button>
    <h2>Title <a href=#>anchor</a></h2><a href=#><h3>Card</h3><p>Body</p></a>
    <button><img role=presentation alt=no>Bare</button>
    <ul role=tree><li role=treeitem aria-expanded=true>Fruit<ul role=group><li role=treeitem>Apple</ul></ul>
    <div role=menu><div role=menuitem>Share<div role=menu><div role=menuitem>Mail</div></div></div></div>
    <button><span inert>idle</span>Live</button>`,
  states: `<button disabled>A</button><fieldset disabled><legend><button>B</button></legend><input title=C></fieldset>
    <div aria-disabled=true role=group><button>D</button></div><button aria-pressed=true>E</button><button aria-pressed=mixed>F</button>
    <button aria-expanded=true>G</button><button aria-expanded=false>H</button><input type=checkbox checked title=I>
    <div role=checkbox aria-checked=mixed>J</div><div role=switch aria-checked=true>K</div><input type=checkbox role=switch checked title=L>
    <input aria-invalid=true title=M><input aria-invalid=false title=N><input type=email value=wrong title=O><input required title=P>
    <div role=heading aria-level=4>Q</div><div role=heading>R</div><h1 aria-level=3>S</h1>
    <button aria-checked=true aria-selected=true>T</button><a href=# aria-pressed=true>U</a><div role=radio aria-checked=mixed>V</div>
    <input type=checkbox id=w title=W><script>w.indeterminate = true</script>`,
  widgets: `<div role=tablist aria-label=Tabs><button role=tab aria-selected=true id=t>One</button><button role=tab>Two</button></div>
    <div role=tabpanel aria-labelledby=t>Panel</div>
    <div role=menubar><div role=menuitemcheckbox aria-checked=true>Bold</div><div role=menuitemradio aria-checked=false>Left</div></div>
    <div role=radiogroup aria-label=Size><div role=radio aria-checked=true>S</div></div>
    <input role=combobox aria-expanded=true aria-label=City><ul role=listbox aria-label=Cities><li role=option aria-selected=true>Oslo</ul>
    <div role=slider aria-valuenow=3 aria-label=Volume tabindex=0></div><div role=toolbar aria-label=Tools><hr></div>
    ${each("alert status log timer tooltip note feed application alertdialog marquee", (role) => `<div role=${role}>${role} text</div>`)}
    <div role="unknown BUTTON">Second word</div><button role=none>Kept</button><h2 role=presentation>Dropped</h2>
    <h2 role=none tabindex=0>Focusable</h2><ul role=none><li>Plain</ul><a href=# role=doc-noteref>1</a><a>No link</a>`,
  tables: `<table><caption>Prices</caption><thead><tr><th>Item<th>Cost<tbody><tr><th>Tea<td>3<tr><th scope=row>Jam<td><button>Buy</button></table>
    <table role=presentation><tr><td>Layout</table>
    <table role=grid aria-label=Grid><tr><th scope=col>Head<tr aria-selected=true><td>Cell</table>
    <div role=table aria-label=Built><div role=row><div role=columnheader>H</div></div><div role=row><div role=cell>C</div></div></div>`,
  landmarks: `<header>Top</header><nav aria-label=Site></nav><search>Find</search><main><header>Inner</header>
    <article><footer>Inner</footer><aside>Unnamed</aside><aside aria-label=Named>x</aside></article>
    <section>Unnamed</section><section aria-label=Named>x</section><form aria-label=Order></form><aside>Side</aside></main>
    <div role=main><footer>Inner</footer></div><div role=region>Unnamed</div><footer>End</footer>
    <blockquote>Said</blockquote><dl><dt>Term<dd>Meaning</dl><ol><li>One</ol><address>Here</address><hgroup><h1>Head</h1></hgroup>
    <figure><img alt=Chart><figcaption>Sales</figcaption></figure>`,
  details: `<details><summary>Shut</summary><button>No</button></details><details open><summary>Open</summary><button>Yes</button></details>
    <details open><summary>First</summary><summary>Second</summary></details><div hidden=until-found><button>No</button></div>`,
  "dialog and inert": `<div inert><button>No</button></div><dialog open aria-label=Plain><button>Yes</button></dialog><dialog><button>No</button></dialog>`,
  "modal dialog": `<button>No</button><div inert><dialog id=d aria-label=Sure><button>Yes</button></dialog></div><script>d.showModal()</script>`,
  "modal dialog around a slot": `<button>No</button><div id=h>${shadow("open", "<dialog aria-label=Sure><slot></slot></dialog>")}<button>Yes</button></div>
    <script>h.shadowRoot.firstChild.showModal()</script>`,
  popovers: `<button popovertarget=a>Shut</button><div popover id=a><button>No</button></div>
    <button popovertarget=b>Open</button><div popover=manual id=b role=menu><button>Yes</button></div><script>b.showPopover()</script>`,
  ...Object.fromEntries(
    ["open", "closed"].map((mode) => [
      `${mode} shadow roots`,
      `<div>${shadow(mode, "<button><slot name=b></slot> <slot></slot> <slot name=c>fallback</slot></button>")}one<i slot=b>two</i><a href=# slot=x>No</a></div>
      <span id=l>Outer</span><div>${shadow(mode, "<span id=l>Inner</span><input aria-labelledby=l><slot></slot>")}<input aria-labelledby=l></div>
      <div>${shadow(mode, "<label for=i><slot></slot></label><input id=i>")}Slotted</div>
      <div>${shadow(mode, "<slot></slot>")}<label for=j>Light</label></div><input id=j>
      <div role=button>${shadow(mode, "<slot style=display:block></slot><slot name=b style=display:block></slot>")}a<b slot=b>b</b></div>`,
    ]),
  ),
  "aria-owns": `<div role=listbox aria-label=List aria-owns="b a"><div role=option>Own</div></div><button>Between</button>
    <div role=option id=a>A</div><div role=option id=b>B</div>
    <div role=button aria-owns=c>Save</div><div id=c>all</div>
    <div role=group id=d aria-label=Outer><div role=group aria-label=Cycle aria-owns="d absent"></div></div>`,
  "aria-hidden": `<div aria-hidden=true><button>No</button><p aria-hidden=false>No</div><button aria-hidden=false>Yes</button>
    <div aria-hidden=true id=a>Named <b aria-hidden=true>by hidden</b></div><button aria-labelledby=a></button>
    <div aria-hidden=true><input id=f title=Focused></div><script>f.focus()</script>`,
  "display: contents": `<button style=display:contents>Button</button><ul style=display:contents><li style=display:contents>Item</ul>
    <a href=# style=display:contents><span>Link</span></a><nav style=display:contents aria-label=Nav><p>x</nav>`,
  "content-visibility": `<div style=content-visibility:hidden><button>No</button></div><div style=content-visibility:auto><button>Yes</button></div>
    <button>Shown<div style=content-visibility:hidden>no</div></button>`,
  "CSS content": `<style>.a::before{content:"Pre "}.a::after{content:" post"}.b::before{content:attr(data-x)}
    .e::before{content:"Top";display:block}</style>
    <button class=a>mid</button><button class=b data-x=Data></button><button class=e>rest</button>
    <style>h2::first-letter{color:red}</style><h2>Initial</h2><style>p::first-letter{float:left}</style><a href=#><p>Dropped cap</p></a>`,
  SVG: `<svg role=img aria-label=Chart><circle r=4 /></svg><svg><title>Titled</title><circle r=4 /></svg>
    <button><svg><title>Close</title><path d="M0 0L9 9"/></svg></button><button><svg aria-hidden=true><title>no</title></svg>Text</button>
    <svg><a href=#><text y=20>North</text></a><a href=#><title>South</title><rect width=9 height=9 /></a>
    <g role=button tabindex=0><title>Zoom</title><rect width=9 height=9 /></g></svg>`,
  media: `<img alt=Photo><img alt=""><img alt="" aria-label=Named><span role=img aria-label=Smile>:)</span>
    <map name=unused><area href=# alt=No shape=default></map>
    <video><a href=#>No</a></video><noscript><a href=#>No</a></noscript>`,
};

/** Pages on which the two differ on purpose: the page, what Chromium says, and what a snapshot says. */
export const DIFFERENCES = {
  "canvas fallback": ["<canvas><button>Play</button></canvas>", ['button "Play"'], []],
  "text-transform": ["<button style=text-transform:uppercase>quiet</button>", ['button "QUIET"'], ['button "quiet"']],
  "alternative text in CSS": ['<style>button::before{content:"★" / "Star"}</style><button></button>', ['button "Star"'], ['button "★"']],
  "inert by CSS": ["<button style=interactivity:inert>Idle</button>", [], ['button "Idle"']],
  "an option without a list": ["<div role=option>Stray</div>", [], ['option "Stray"']],
  "image maps": [
    `<img alt=Plan usemap=#m width=9 height=9 src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>">
    <map name=m><area href=# alt=Room shape=default></map>`,
    ['img "Plan"', '  link "Room"'],
    ['img "Plan"', 'link "Room"'],
  ],
};
