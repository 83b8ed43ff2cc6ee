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

#let shown(node) = {
  let inside(parent) = parent.children.map(shown).join()
  let kind = node.type
  let directed(body) = text(dir: if node.rtl { rtl } else { ltr }, body)
  if kind == "text" { node.text }
  else if kind == "hardbreak" { linebreak() }
  else if kind == "strong" { strong[#inside(node)] }
  else if kind == "em" { emph[#inside(node)] }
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
    set text(size: if head.len() > 7 { 8pt } else { 10pt })
    directed(table(
      columns: head.len(),
      align: head.map(cell => sides.at(cell.align, default: start)),
      stroke: rule,
      inset: (x: 7pt, y: 5.5pt),
      fill: (_, row) => if row == 0 { rgb("#e8edf5") },
      table.header(..head.map(cell => strong[#inside(cell)])),
      ..rows.flatten().map(cell => [#inside(cell)]),
    ))
  }
  else { inside(node) }
}

#shown(given.tree)
