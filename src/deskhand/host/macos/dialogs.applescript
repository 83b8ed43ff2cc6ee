-- Arguments: what to do, a title, a text, then the choices or the sound. An answer is printed after "=".
on run argv
	set action to item 1 of argv
	set heading to item 2 of argv
	set body to item 3 of argv
	if action is "notify" then
		display notification body with title heading sound name (item 4 of argv)
		return "="
	end if
	activate
	if action is "enter" then
		return "=" & text returned of (display dialog body with title heading default answer "")
	end if
	-- No default button, so a stray Return answers nothing.
	set choices to items 4 thru -1 of argv
	try
		return "=" & button returned of (display dialog body with title heading buttons choices)
	on error number -128
		-- A button with this name gives an error in place of an answer.
		if choices contains {"Cancel"} then return "=Cancel"
		error number -128
	end try
end run
