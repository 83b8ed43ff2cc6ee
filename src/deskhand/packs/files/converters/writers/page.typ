// Lays out the tree that markdown.py makes. Strings from it are shown as they are.
#let given = json(bytes(sys.inputs.given))
#let ink = rgb("#1f3864")
#let rule = 0.5pt + luma(185)

#set document(title: if given.title != "" { given.title })
#set page(paper: given.paper, margin: 2.4cm, footer: context {
  if counter(page).final().first() > 1 { align(center, text(9pt, luma(110), counter(page).display())) }
})
#set text(size: 11pt, hyphenate: false, ligatures: false)
#set par(leading: 0.7em, spacing: 1.15em)
#set list(indent: 0.6em)
#set enum(indent: 0.4em)
#show heading: set text(ink)
#show heading: set block(above: 1.5em, below: 0.85em)
#show heading.where(level: 1): set text(20pt)
#show heading.where(level: 2): set text(14.5pt)
#show heading.where(level: 3): set text(12pt)
#show link: it => underline(text(rgb("#0b57b0"), it))
#show raw.where(block: true): block.with(width: 100%, fill: luma(245), inset: 8pt, radius: 2pt)

// An empty box is a place at which a word too long for its line or its cell may break, and adds nothing to the text.
#show regex("[!-~]{30,}"): long => long.text.clusters().chunks(10).map(letters => [#letters.join()]).join(box())

// At 10pt, each column's longest word and its margins.
#let least-widths(node) = node.words.map(words => calc.max(
  10pt, ..words.map(word => measure(text(10pt, strong(word))).width),
) + 9pt)

#let shown(node) = {
  let inside(parent) = parent.children.map(shown).join()
  let kind = node.type
  let directed(body) = text(dir: if node.rtl { rtl } else { ltr }, body)
  if kind == "text" { node.text }
  else if kind == "hardbreak" { linebreak() }
  else if kind == "strong" { strong[#inside(node)] }
  else if kind == "em" { emph[#inside(node)] }
  else if kind == "sup" { super(typographic: false, node.text) }
  else if kind == "s" { strike[#inside(node)] }
  else if kind == "link" { link(node.address)[#inside(node)] }
  else if kind == "code_inline" { raw(node.text) }
  else if kind in ("fence", "code_block") { raw(node.text, block: true) }
  else if kind == "heading" { directed(heading(level: node.level)[#inside(node)]) }
  else if kind == "paragraph" { directed(block(width: 100%, spacing: 1.15em)[#inside(node)]) }
  else if kind == "hr" { line(length: 100%, stroke: rule) }
  else if kind == "blockquote" {
    block(inset: (left: 12pt, y: 4pt), stroke: (left: 2pt + luma(190)), text(luma(70))[#inside(node)])
  }
  else if kind == "bullet_list" { directed(list(spacing: 0.8em, ..node.children.map(item => [#inside(item)]))) }
  else if kind == "ordered_list" {
    directed(enum(start: node.start, spacing: 0.8em, ..node.children.map(item => [#inside(item)])))
  }
  else if kind == "image" {
    let width = calc.min(node.width, 440, 600 * node.width / node.height) * 1pt
    let picture = bytes(sys.inputs.at(node.file))
    box(layout(room => image(picture, alt: node.text, width: calc.min(width, room.width))))
  }
  else if kind == "table" {
    let (head, ..rows) = node.children.map(row => row.children)
    let sides = ("left": left, "center": center, "right": right)
    layout(room => {
      let least = least-widths(node)
      // A wide table gets smaller type, so that no word crosses a border.
      let scale = calc.min(1, room.width / least.sum())
      let is-tight = (least.sum() + 5pt * head.len()) * 1.5 > room.width
      let columns = head.len()
      if is-tight {
        let lengths = range(head.len()).map(at => calc.min(90, calc.max(1, ..(head, ..rows).map(row => row.at(at).text.len()))))
        let rest = room.width - least.sum() * scale
        columns = least.zip(lengths).map(((width, length)) => width * scale + rest * length / lengths.sum())
      }
      set text(size: 10pt * scale)
      directed(table(
        columns: columns,
        align: head.map(cell => sides.at(cell.align, default: start)),
        stroke: rule,
        inset: (x: if is-tight { 4pt * scale } else { 7pt }, y: 5.5pt),
        fill: (_, row) => if row == 0 { rgb("#e8edf5") },
        table.header(..head.map(cell => strong[#inside(cell)])),
        ..rows.flatten().map(cell => [#inside(cell)]),
      ))
    })
  }
  else { inside(node) }
}

// A table that would need type under 6pt gets pages that are turned on their side.
#for node in given.tree.children {
  if node.type != "table" { shown(node) } else {
    context if least-widths(node).sum() * 0.6 > page.width - 4.8cm { page(flipped: true, shown(node)) } else { shown(node) }
  }
}
