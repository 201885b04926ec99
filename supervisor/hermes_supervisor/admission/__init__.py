"""The one way in: every spawn, from any caller at any depth, is read, granted or refused here."""
